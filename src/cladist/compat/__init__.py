"""Other tools' task formats, adapters and flags. Nothing else in the package knows them."""
