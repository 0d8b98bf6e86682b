"""What `python -m tests.oracle` can ask about. Each module here is a subject, and needs no registering.

A subject defines `compare(args)`, `record(args)` or both; each returns a true value if something is amiss. It may also
define `add_arguments(parser)`. One that draws cases sets `COUNT`, which gives it `--seed` and `--count`, and
`RECORDED`, the seed and count from which its recording is made.
"""
