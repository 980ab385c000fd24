"""Records a run, and finds what is to blame."""
