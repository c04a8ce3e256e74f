"""On Windows itself, this needs an elevated prompt, and the other tests one that is not."""

import shutil
import unittest

import support

CODE = "import pathlib, sys\npathlib.Path(sys.argv[1]).write_text(sys.base_prefix)"


class Elevation(unittest.TestCase):
    def test_an_elevated_start_ignores_the_users_store(self):
        app, store = support.build(support.small_project(CODE)), support.folder()
        root = support.observe("elevated", app, support.folder() / "answer", store=store)
        # On Windows, the app may not have ended yet.
        shutil.rmtree(support.local(root).parent, ignore_errors=True)
        self.assertIn("\\windows\\systemtemp\\pyembed\\", root.lower())
        self.assertEqual(list(store.iterdir()), [])
