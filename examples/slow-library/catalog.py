"""Finds the entries of a library's catalogue that are probably the same book."""


def words(title):
    """Return a title's different words, in lower case."""
    found = []
    for word in title.lower().split():
        word = word.strip(".,:;!?")
        if word and word not in found:
            found.append(word)
    return found


def similarity(one, other):
    """Return the share of the words that two titles have in common."""
    shared = [word for word in words(one) if word in words(other)]
    every = len(words(one)) + len(words(other)) - len(shared)
    return len(shared) / every if every else 0.0


def duplicates(titles, threshold=0.6):
    """Return the pairs of positions whose titles are at least this similar."""
    pairs = []
    for i in range(len(titles)):
        for j in range(i + 1, len(titles)):
            if similarity(titles[i], titles[j]) >= threshold:
                pairs.append((i, j))
    return pairs
