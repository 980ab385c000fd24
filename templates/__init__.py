"""The HTML templates, style sheets and scripts, installed as `nbdisplay.templates`."""
