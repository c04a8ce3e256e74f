# /// script
# dependencies = ["pandas"]
# ///
import pandas

frame = pandas.DataFrame({"key": [number % 7 for number in range(1000)], "value": range(1000)})
print(frame.groupby("key")["value"].sum().to_dict())
