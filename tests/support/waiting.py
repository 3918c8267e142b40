import asyncio
import inspect
import time


async def until(condition, timeout=60):
    """Poll a plain or async callable, and return its first truthy value."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if time.monotonic() > deadline:
            code = getattr(condition, "__code__", condition)
            raise AssertionError(f"still {value!r} after {timeout} s: {code}")
        await asyncio.sleep(0.05)
