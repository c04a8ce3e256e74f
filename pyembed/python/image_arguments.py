"""Keeps the user's arguments out of a start-up image. Reading them ends it."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # The runtime sets this.
    import image


def install(known: list[str]) -> None:
    sys.argv = Arguments.following(known)
    image.repairs.append(lambda: Arguments.complete_all(image.resumed_arguments))


class Arguments(list[str]):
    """A list of arguments that lacks the user's. At the cut it gets them, and becomes a plain list."""

    __slots__ = ()
    # Each instance, and how many of its items come before `sys.argv[0]`.
    all: "list[tuple[list[str], int]]" = []
    # What `sys.argv` starts with in every process: the program and its fixed arguments.
    known: list[str] = []
    is_program_replaced = False

    @classmethod
    def following(cls, known: list[str]) -> list[str]:
        cls.known = known
        cls.all.append((arguments := cls(known), 0))
        return arguments

    @classmethod
    def complete_all(cls, arguments: list[str]) -> None:
        for target, start in cls.all:
            image.become_list(target)
            kept = start == 0 and cls.is_program_replaced
            target[start + kept :] = arguments[kept:]
        cls.all.clear()
        cls.known = arguments

    def is_program(self, index: object) -> bool:
        return image.is_recording and type(index) is int and index == 0 and self is Arguments.all[0][0]

    def __getitem__(self, index: "Any") -> "Any":
        if not Arguments.is_program(self, index):
            image.refuse("reads `sys.argv`")
        elif not Arguments.is_program_replaced:
            image.depend_on_program()
        return list.__getitem__(self, index)

    def __setitem__(self, index: "Any", value: "Any") -> None:
        if Arguments.is_program(self, index):
            Arguments.is_program_replaced = True
        else:
            image.refuse("changes `sys.argv`")
        list.__setitem__(self, index, value)

    def __bool__(self) -> bool:
        return True

    def __radd__(self, _other: object) -> "Any":
        image.refuse("reads `sys.argv`")
        return NotImplemented


def reading_arguments(name: str) -> "Callable[..., object]":
    def method(self: list[str], /, *arguments: object, **options: object) -> object:
        image.refuse("reads `sys.argv`")
        return getattr(list, name)(self, *arguments, **options)

    return method


NOT_ABOUT_ITEMS = {"__new__", "__init__", "__getattribute__", "__class_getitem__"}
for name, member in [*vars(list).items(), ("__reduce_ex__", object.__reduce_ex__)]:
    if callable(member) and name not in NOT_ABOUT_ITEMS and name not in vars(Arguments):
        setattr(Arguments, name, reading_arguments(name))
Arguments.__name__ = Arguments.__qualname__ = "list"


def original_arguments(start: list[str]) -> list[str]:
    """`sys.orig_argv`, given what comes before `sys.argv` in it."""
    if not image.is_recording:
        return start + Arguments.known
    Arguments.all.append((arguments := Arguments(start + Arguments.known), len(start)))
    return arguments
