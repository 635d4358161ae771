# `small` if the observation holds an image, otherwise `mlp`.
{}
