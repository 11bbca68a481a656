"""Launches from every kind of Python frame, and prints how often from each stack."""

import asyncio
import os
import threading
from collections.abc import Iterator

import gpu


def lines() -> None:
    for _ in range(3):
        gpu.launch(2)  # three times
    for _ in range(5):
        gpu.launch(3)  # five times


def generator() -> Iterator[None]:
    for _ in range(4):
        gpu.launch()
        yield


def delegate() -> Iterator[None]:
    yield from generator()


async def coroutine() -> None:
    for _ in range(3):
        await asyncio.sleep(0)
        gpu.launch()


async def tasks() -> None:
    await asyncio.gather(coroutine(), coroutine())
    await coroutine()


def recurse(depth: int) -> None:
    if depth:
        recurse(depth - 1)
    else:
        gpu.launch()


def through_c(depth: int) -> None:
    list(map(through_c, [depth - 1])) if depth else gpu.launch()


class Größe:
    def __call__(self) -> None:
        gpu.launch()

    def 计算(self) -> None:
        gpu.launch()

    def __del__(self) -> None:
        gpu.launch()


def hot() -> None:
    for i in range(3000):  # enough for the interpreter to specialise the code
        if i % 7:
            gpu.launch()
        else:
            [gpu.launch() for _ in range(2)]  # type: ignore[func-returns-value]


def compile_and_free() -> None:
    """Makes functions of one size, each of which is likely to take the last one's memory."""
    for i in range(1000, 1300):
        scope: dict[str, object] = {"gpu": gpu}
        blank = "\n" * (i % 5)
        # These differ in their names, in their files, or only in their lines.
        name, file = [(i, 0), (0, i), (0, 0)][i // 100 % 3]
        source = f"def f{name}():\n{blank}    gpu.launch()\nf{name}()"
        exec(compile(source, f"made{file}.py", "exec"), scope)  # noqa: S102
        scope.clear()


def main() -> None:
    child = os.fork()
    gpu.start()
    lines()
    if child == 0:
        gpu.finish()
        os._exit(0)
    os.waitpid(child, 0)

    list(delegate())
    asyncio.run(tasks())
    for depth in (0, 10, 252, 253, 254, 900):
        recurse(depth)
    through_c(50)
    thing = Größe()
    thing()
    thing.计算()
    del thing
    try:
        raise ValueError
    except ValueError:
        gpu.launch()
    exec("x = 0\n" * 5000 + "gpu.launch()")  # noqa: S102
    compile_and_free()
    threads = [threading.Thread(target=hot) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    gpu.finish()


main()
