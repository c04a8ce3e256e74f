# /// script
# dependencies = ["django"]
# ///
import django
from django.conf import settings
from django.template import engines

settings.configure(
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
django.setup()
template = engines["django"].from_string("{% for name in names %}{{ name|title }} {% endfor %}")
print(template.render({"names": ["ada", "grace"]}))
