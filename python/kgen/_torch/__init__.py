"""KGen inside PyTorch.

An ATen graph becomes a definition in three steps. `importer` walks the graph, and the lowerings under `aten` add a
statement to a `program` for each operator that computes, while views only change subscripts. `tidy` merges those
statements into what a person would write, and `printer` spells them.
"""
