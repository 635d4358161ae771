# A function or a class of your own, as in agent=my_file.py:my_function.
_target_: scripted
