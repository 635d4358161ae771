# `small` if the observation holds an image, `grid` if it holds a grid, otherwise `mlp`.
{}
