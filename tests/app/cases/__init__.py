HERE = __file__.rsplit("/", 2)[0]
DATA = f"{HERE}/data"
WORDS = f"{DATA}/words.txt"


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except OSError as error:
        return type(error).__name__, error.errno
