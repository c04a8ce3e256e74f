# /// script
# dependencies = ["flask"]
# ///
import flask

with flask.Flask(__name__).app_context():
    print(flask.render_template_string("{{ 6 * 7 }}"))
