import unittest

from catalog import duplicates


class Duplicates(unittest.TestCase):
    def test_case_and_punctuation_do_not_count(self):
        self.assertEqual(duplicates(["War and Peace", "Emma", "war and peace!"]), [(0, 2)])
