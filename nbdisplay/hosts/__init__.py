"""The ways in: public functions and the IPython extension."""
