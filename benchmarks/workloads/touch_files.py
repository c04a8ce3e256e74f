import os

total = 0
for _ in range(150_000):
    total += os.stat("/etc/passwd").st_size
    with open("/etc/passwd", "rb") as file:
        total += len(file.read(1))
print(total)
