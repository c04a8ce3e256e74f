def steps_to_one(number: int) -> int:
    steps = 0
    while number != 1:
        number = 3 * number + 1 if number % 2 else number // 2
        steps += 1
    return steps


steps = {str(number): [steps_to_one(number)] for number in range(1, 300_000)}
print(max(steps, key=steps.__getitem__))
