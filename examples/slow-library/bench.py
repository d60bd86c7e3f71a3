import random

from catalog import duplicates

rng = random.Random(1)
vocabulary = [f"Word{number}" for number in range(40)]
titles = [" ".join(rng.choices(vocabulary, k=rng.randint(2, 6))) for _ in range(250)]
print(duplicates(titles))
