# /// script
# dependencies = ["pandas"]
# ///
# arguments = ["1000"]
import sys

import pandas

rows = range(int(sys.argv[1]))
frame = pandas.DataFrame({"key": [number % 7 for number in rows], "value": rows})
print(frame.groupby("key")["value"].sum().to_dict())
