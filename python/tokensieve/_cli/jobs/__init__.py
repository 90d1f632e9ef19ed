"""`generate --prompts`: a table of prompts in, a table of results out, and nothing lost between.

The input is read once, into a `Table` on disk. Each result goes to a `Journal` as it finishes.
The output is a function of those two, so it is the same however often the job was interrupted.
"""
