# /// script
# dependencies = ["ipykernel"]
# ///
from jupyter_client.manager import start_new_kernel

manager, client = start_new_kernel()
print(client.execute("x = 6 * 7", user_expressions={"x": "x"}, reply=True)["content"]["user_expressions"])
manager.shutdown_kernel()
