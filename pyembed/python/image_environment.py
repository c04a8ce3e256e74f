"""Keeps out of a start-up image every variable that the imports do not ask for by name."""

import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    # The runtime sets this.
    import image


def install() -> None:
    environment.put_in_place(environment, instead_of=environment.values)
    image.before_saving.append(environment.settle)
    image.repairs.append(lambda: environment.complete(image.resumed_variables))


class Environment:
    """Stands in for `posix.environ`, which holds the values of `os.environ`, and asks for each as it is needed."""

    def __init__(self) -> None:
        self.values = posix.environ
        # What the program has done to it, in order. `None` is a deletion.
        self.changes: list[tuple[bytes, bytes | None]] = []
        self.deleted: set[bytes] = set()
        self.initial = self.values.copy()

    def put_in_place(self, new: object, instead_of: object) -> None:
        holders: list[tuple[object, str]] = [(posix, "environ")]
        holders += [(getattr(sys.modules.get("os"), name, None), "_data") for name in ("environ", "environb")]
        for holder, name in holders:
            if getattr(holder, name, None) is instead_of:
                setattr(holder, name, new)

    def settle(self) -> None:
        self.put_in_place(self.values, instead_of=self)

    def complete(self, variables: dict[bytes, bytes]) -> None:
        # CPython may have set a locale.
        self.initial = variables | self.initial
        self.rebuild()

    def rebuild(self, changes: int | None = None) -> None:
        """Gives it the values that it had after so many changes, or after all."""
        self.values.clear()
        self.values.update(self.initial)
        for name, value in self.changes[:changes]:
            if value is None:
                self.values.pop(name, None)
            else:
                self.values[name] = value

    def __getitem__(self, name: bytes) -> bytes:
        is_name = type(name) is bytes and b"=" not in name
        is_unknown = image.is_recording and name not in self.values and name not in self.deleted
        if is_name and is_unknown and (value := image.given_variable(name)) is not None:
            return value
        return self.values[name]

    def __setitem__(self, name: bytes, value: bytes) -> None:
        self.changes.append((name, value))
        self.values[name] = value

    def __delitem__(self, name: bytes) -> None:
        self[name]
        self.changes.append((name, None))
        self.deleted.add(name)
        self.values.pop(name, None)

    def whole(self) -> dict[bytes, bytes]:
        if image.is_recording and image.may_read_environment():
            return {}
        image.refuse("reads the whole environment")
        return self.values

    def __iter__(self) -> "Iterator[bytes]":
        return iter(self.whole())

    def __len__(self) -> int:
        return len(self.whole())

    def __repr__(self) -> str:
        return repr(self.whole())

    def __getattr__(self, name: str) -> object:
        return getattr(self.whole(), name)


environment = Environment()
