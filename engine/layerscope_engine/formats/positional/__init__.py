"""What TfLite and NNAPI share: operators that take their inputs by position."""
