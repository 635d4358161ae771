# Legal actions drawn evenly: the baseline.
_target_: random
