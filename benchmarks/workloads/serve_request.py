# /// script
# dependencies = ["django"]
# ///
# arguments = ["/greet/ada"]
import sys
from wsgiref.util import setup_testing_defaults

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.template import engines
from django.urls import path


def greet(request: HttpRequest, name: str) -> HttpResponse:
    template = engines["django"].from_string("Hello, {{ name|title }}")
    return HttpResponse(template.render({"name": name}, request))


urlpatterns = [path("greet/<name>", greet)]
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware", "django.middleware.common.CommonMiddleware"],
    ROOT_URLCONF=__name__,
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
application = get_wsgi_application()

request = {"PATH_INFO": sys.argv[1]}
setup_testing_defaults(request)
response = application(request, lambda status, headers: print(status))
print(response.content.decode())
sys.exit(response.status_code != 200)
