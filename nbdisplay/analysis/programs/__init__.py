"""How a program hangs together, and how it folds."""
