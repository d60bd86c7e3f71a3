import random
import runpy
import time

# Length, weight and fare, and the chances of being tall and hazardous.
KINDS = [
    (2.2, 0.3, 22, 0, 0),
    (4.5, 1.6, 52, 0.05, 0),
    (6.5, 3.2, 80, 0.5, 0.02),
    (11, 13, 230, 1, 0),
    (9, 17, 240, 0.3, 0.1),
    (16, 34, 470, 0.9, 0.3),
]


def traffic(rng):
    shares = [rng.gammavariate(weight, 1) for weight in (1, 5, 2, 0.8, 1, 1)]
    level, rush = rng.uniform(0.7, 1.4), rng.choice([0, 0, 0.8])
    for at in range(70):
        length, weight, fare, tall, hazardous = rng.choices(KINDS, shares)[0]
        is_hazardous = rng.random() < hazardous
        fare *= level * (1 + rush * (at / 70) ** 3) * (1.6 if is_hazardous else 1)
        yield {
            "length": round(length * rng.uniform(0.85, 1.15), 1),
            "weight": round(weight * rng.uniform(0.6, 1.3), 1),
            "fare": round(fare * rng.lognormvariate(0, 0.3)),
            "tall": rng.random() < tall,
            "hazardous": is_hazardous,
        }


def fits(vehicle, lanes, lane):
    near = [each for other in lanes[max(lane - 1, 0) : lane + 2] for each in other]
    return (
        (lane in (1, 2) or not vehicle["tall"])
        and sum(each["length"] for each in lanes[lane]) + vehicle["length"] <= 50
        and sum(each["weight"] for other in lanes for each in other) + vehicle["weight"] <= 190
        and not (vehicle["hazardous"] and any(each["hazardous"] for each in near))
    )


def revenue(path, seed):
    choose, rng, total = runpy.run_path(str(path))["choose"], random.Random(seed), 0
    started = time.process_time()
    for _ in range(120):
        lanes = [[], [], [], []]
        for at, vehicle in enumerate(list(traffic(rng))):
            lane = choose(dict(vehicle), [[dict(it) for it in each] for each in lanes], 69 - at)
            if lane in (0, 1, 2, 3) and fits(vehicle, lanes, int(lane)):
                lanes[int(lane)].append(vehicle)
        loads = [sum(each["weight"] for each in lane) for lane in lanes]
        total += sum(each["fare"] for lane in lanes for each in lane)
        total -= 0.25 * (sum(loads[:2]) - sum(loads[2:])) ** 2
    if time.process_time() - started > 20:
        raise TimeoutError("The sailings took over 20 s.")
    return total / 120


def evaluate(path):
    return {"combined_score": revenue(path, 1)}


def holdout(path):
    return {"combined_score": revenue(path, 2)}
