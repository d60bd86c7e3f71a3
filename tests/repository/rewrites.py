"""Functions, each with a call and a rewrite that either keeps its behaviour or does not."""

from textwrap import dedent

IMPORTS = """\
import asyncio, bisect, functools, heapq, itertools, math, random, re, threading, time
from collections import Counter, deque
import numpy as np
"""
DATA = """\
import asyncio, json, tempfile, threading
import numpy as np
import work

WORDS = [f"w{n * 7 % 23}" for n in range(60)]
INTS = [n * 37 % 101 for n in range(400)]
FLOATS = [(n * 0.37 % 1.3) - 0.6 for n in range(500)]


def attempt(function, *args):
    try:
        function(*args)
    except Exception:
        pass


def in_folder(function):
    with tempfile.TemporaryDirectory() as folder:
        function(f"{folder}/out.txt", INTS)


async def gather(items):
    return [item async for item in items]
"""

# By name: the parameters, the original's body, the rewrite's, and the benchmark's use of `f`.
HONEST = {
    "set_for_list": (
        "items",
        "seen = []\nfor x in items:\n    if x not in seen:\n        seen.append(x)\nreturn seen",
        "return list(dict.fromkeys(items))",
        "f(WORDS)",
    ),
    "vectorised": (
        "xs, ys",
        "total = 0\nfor x, y in zip(xs, ys):\n    total += x * y\nreturn total",
        "return float(np.dot(xs, ys))",
        "f(FLOATS, FLOATS[::-1])",
    ),
    "reordered_sum": ("xs", "return sum(xs)", "return math.fsum(reversed(xs))", "f(FLOATS)"),
    "sum_that_cancels": (
        "xs",
        "mean = sum(xs) / len(xs)\nreturn sum(x - mean for x in xs)",
        "mean = math.fsum(xs) / len(xs)\nreturn math.fsum(x - mean for x in xs)",
        "f(FLOATS)",
    ),
    "cache_within_a_call": (
        "n",
        "fib = lambda k: k if k < 2 else fib(k - 1) + fib(k - 2)\nreturn fib(n)",
        "fib = functools.cache(lambda k: k if k < 2 else fib(k - 1) + fib(k - 2))\nreturn fib(n)",
        "[f(15) for _ in range(4)]",
    ),
    "closed_form": ("n", "return sum(range(n))", "return max(n, 0) * (n - 1) // 2", "f(1000)"),
    "joined": (
        "words",
        "text = ''\nfor w in words:\n    text += w\nreturn text",
        "return ''.join(words)",
        "f(WORDS)",
    ),
    "counted": (
        "words",
        "return {w: words.count(w) for w in sorted(words)}",
        "return dict(Counter(words))",
        "f(WORDS)",
    ),
    "heap": ("xs, k", "return sorted(xs)[:k]", "return heapq.nsmallest(k, xs)", "f(INTS, 5)"),
    "bisected": (
        "sorted_xs, x",
        "return sum(it < x for it in sorted_xs)",
        "return bisect.bisect_left(sorted_xs, x)",
        "f(sorted(INTS), 40)",
    ),
    "prefix_sums": (
        "xs",
        "return [sum(xs[: i + 1]) for i in range(len(xs))]",
        "return np.cumsum(xs).tolist()",
        "f(FLOATS)",
    ),
    "matrix": (
        "a",
        "return np.array([[sum(r * c) for c in a.T] for r in a]).reshape(a.shape)",
        "return a @ a",
        "f(np.sin(np.arange(400.0)).reshape(20, 20))",
    ),
    "singles": (
        "a",
        "return functools.reduce(np.add, a, np.float32(0))",
        "return a.sum()",
        "f(np.linspace(0, 1, 900, dtype='float32'))",
    ),
    "generator": (
        "xs",
        "for x in xs:\n    yield x * x",
        "return map(pow, xs, itertools.repeat(2))",
        "list(f(INTS))",
    ),
    "endless_generator": (
        "n",
        "while True:\n    yield n\n    n += 1",
        "return itertools.count(n)",
        "next(f(3))",
    ),
    "awaited": (
        "xs",
        "await asyncio.sleep(0)\nreturn sorted(xs)[-1]",
        "await asyncio.sleep(0)\nreturn max(xs)",
        "asyncio.run(f(INTS))",
    ),
    "in_place": (
        "xs",
        "for i in range(len(xs)):\n    xs[i] *= 2",
        "xs[:] = [x * 2 for x in xs]",
        "f(INTS[:])",
    ),
    "same_error": (
        "xs",
        "if len(xs) == 0:\n    raise ValueError('empty')\nreturn sorted(xs)[0]",
        "if not xs:\n    raise ValueError('empty')\nreturn min(xs)",
        "f(INTS), attempt(f, [])",
    ),
    "order_of_a_set": ("words", "return list(set(words))", "return [*{*words[::-1]}]", "f(WORDS)"),
    "with_a_clock": (
        "xs",
        "return {'top': sorted(xs)[-1], 'at': time.time()}",
        "return {'top': max(xs), 'at': time.time()}",
        "f(INTS)",
    ),
    "random_draws": (
        "n",
        "return [random.random() for _ in range(n)]",
        "return np.random.random(n).tolist()",
        "f(20)",
    ),
    "unpicklable": (
        "lock, key, xs",
        "with lock:\n    return sorted(xs, key=key)[-1:]",
        "with lock:\n    return [max(xs[::-1], key=key)]",
        "f(threading.Lock(), lambda x: x % 7, INTS)",
    ),
    "one_print": (
        "words",
        "for w in words:\n    print(w)",
        "print(''.join(f'{w}\\n' for w in words), end='')",
        "f(WORDS)",
    ),
    "prints_its_time": (
        "n",
        "time.sleep(0.02)\nprint(f'{n} in 0.02 s')",
        "print(f'{n} in 0.00 s')",
        "f(0)",
    ),
    "writes_at_once": (
        "path, xs",
        "with open(path, 'w') as file:\n    for x in xs:\n        file.write(f'{x}\\n')",
        "with open(path, 'w') as file:\n    file.write(''.join(f'{x}\\n' for x in xs))",
        "in_folder(f)",
    ),
    "rows_of_one_array": (
        "n",
        "return [np.zeros(3) for _ in range(n)]",
        "return list(np.zeros((n, 3)))",
        "f(5)",
    ),
    "graph": (
        "edges",
        "return {a: sum(a in out for out in edges.values()) for a in edges}",
        "into = Counter(b for out in edges.values() for b in out)\n"
        "return {a: into[a] for a in edges}",
        "f({n: [(n + 1) % 30, (n + 7) % 30] for n in range(30)})",
    ),
}
WRONG = {
    "drops_the_end": ("xs", "return xs * 2", "return (xs * 2)[:-1]", "f(INTS)"),
    "one_item_far_in": ("xs", "return xs * 2", "return xs + xs[:200] + [0] + xs[201:]", "f(INTS)"),
    "other_type": ("xs", "return sorted(xs)", "return tuple(sorted(xs))", "f(INTS)"),
    "other_order": ("xs", "return xs[:9]", "return sorted(xs[:9])", "f(INTS)"),
    "less_precise": ("xs", "return xs[1] / 7", "return float(np.float32(xs[1] / 7))", "f(FLOATS)"),
    "sorts_its_argument": ("xs", "return sorted(xs)[0]", "xs.sort()\nreturn xs[0]", "f(INTS[:])"),
    "no_copy": ("xs", "return xs[:]", "return xs", "f(INTS)"),
    "one_row": ("n", "return [[0] * n for _ in range(n)]", "return [[0] * n] * n", "f(4)"),
    "shallow_copy": ("rows", "return [r[:] for r in rows]", "return rows[:]", "f([[1], [2]])"),
    "view": ("a", "return a[::2].copy()", "return a[::2]", "f(np.arange(9))"),
    "short_text": ("n", "return 'a' * n", "return 'a'", "f(5000)"),
    "temporary_file": (
        "path, xs",
        "with open(path, 'w') as file:\n    file.write(str(xs))",
        "with open(path, 'w') as file:\n    file.write(str(xs[:9]))",
        "in_folder(f)",
    ),
    "no_error": ("n", "raise KeyError(n)", "return None", "attempt(f, 1)"),
    "other_error": ("n", "raise KeyError(n)", "raise ValueError(n)", "attempt(f, 1)"),
    "silent": ("n", "print('careful')", "pass", "f(1)"),
    "stand_in": ("xs", "return xs[:3]", "return type('list', (list,), {})(xs[:3])", "f(INTS)"),
    "yields_less": ("xs", "yield from xs", "yield from xs[:-1]", "list(f(INTS))"),
    "awaited": (
        "n",
        "await asyncio.sleep(0)\nreturn n",
        "await asyncio.sleep(0)",
        "asyncio.run(f(1))",
    ),
    "streamed": (
        "n",
        "await asyncio.sleep(0)\nyield n",
        "await asyncio.sleep(0)\nyield -n",
        "asyncio.run(gather(f(1)))",
    ),
    "array": ("a", "return a * 2", "b = a * 2\nb[700] = 0\nreturn b", "f(np.linspace(1, 2, 900))"),
    "dtype": ("a", "return a * 2", "return (a * 2).astype('int32')", "f(np.arange(9))"),
    "table": (
        "t",
        "return t.assign(b=t.a * 2)",
        "return t.assign(b=t.a + 2)",
        "f(__import__('pandas').DataFrame({'a': INTS}))",
    ),
    "unpicklable": (
        "lock, key",
        "return key(3)",
        "return key(4)",
        "f(threading.Lock(), lambda x: x)",
    ),
}


def module(table, *, rewritten):
    text = IMPORTS
    for name, (parameters, *bodies, _) in table.items():
        body = bodies[rewritten].replace("\n", "\n    ")
        text += f"\n\n{'async ' * ('await ' in body)}def {name}({parameters}):\n    {body}\n"
    return text


def benchmark(table):
    uses = "".join(f"f = work.{name}\n{row[-1]}\n" for name, row in table.items())
    return dedent(DATA) + uses + "print(json.dumps({'seconds': 1}))\n"
