"""The layer builder: a draft holds the entries as typed, a form shows a draft, and the view judges its layer."""
