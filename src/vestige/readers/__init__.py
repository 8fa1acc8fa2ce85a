"""Other tools' files. All guessing about outputs lives here."""
