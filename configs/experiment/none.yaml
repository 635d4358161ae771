# No preset.
{}
