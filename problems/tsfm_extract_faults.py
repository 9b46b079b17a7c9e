"""Four faults in a text extract of the twin support function machine's derivation.

The extract is of Liang et al., Journal of Software, 2025, no. 10, and lost the layout of its
formulas. These may be faults of the extract and not of the paper. `tv.TSFM` is reconstructed from
the KKT system in the same extract.

Its dual (23) has a multiplier `gamma` for each own row, and `bar` and `hat` for each other row,
whose label `y` is -1 and whose weight is `s`:

    maximise   -1/2 sum gamma^2 / s + sum (bar - hat) y
    such that  |g_k| <= l1,   sum gamma + sum (bar - hat) y = 0,   tau s c - tau bar - hat = 0
    where      g_k = sum gamma sigma(x_k) + sum y (bar - hat) sigma(x_k)

Its condition (25) discards the sampling point `x_k` if `g_k < l1`. Each fault is checked alone,
with the others corrected.

    python problems/tsfm_extract_faults.py
"""

import cvxpy as cp

import tsvmopt as tv


def dual(stray_label=False, vanishing_bound=False, free_multipliers=False):
    def equation_23(own, rest, *, c, l1, tau, sample_weight):
        s_own, s_rest = sample_weight
        gamma, bar, hat = cp.Variable(len(own)), cp.Variable(len(rest)), cp.Variable(len(rest))
        g = own.T @ gamma - rest.T @ (bar - hat)  # its last entry is the intercept's
        constraints = [cp.abs(g[:-1]) <= l1, g[-1] == 0, hat == tau * (c * s_rest - bar)]
        if not free_multipliers:
            constraints += [bar >= 0, hat >= 0]
        if not (vanishing_bound or free_multipliers):
            # For tau > 0 this follows from hat >= 0, so it must go with that too.
            constraints.append(bar <= c * s_rest)
        linear = cp.sum(bar - hat) * (-1 if stray_label else 1)
        return cp.Problem(cp.Maximize(linear - cp.square(gamma) @ (0.5 / s_own)), constraints)

    return equation_23


def theorem_4(absolute=True):
    def condition_25(u, y, own, rest, *, l1):
        g = -(y["square"] @ own + y["pinball"] @ rest)[:-1]
        return abs(g) if absolute else g, "<", l1

    return condition_25


def reports(**options):
    model = tv.TSFM()
    duals = {
        "The objective has a stray label": dual(stray_label=True),
        "The bound on the multiplier vanishes at tau = 0": dual(vanishing_bound=True),
        "The multipliers may be negative": dual(free_multipliers=True),
        "The corrected dual": dual(),
    }
    rules = {
        "The screening condition has no absolute value": theorem_4(absolute=False),
        "The corrected screening condition": theorem_4(),
    }
    return {title: tv.check_dual(model, each, **options) for title, each in duals.items()} | {
        title: tv.check_kkt(model, screening=each, **options) for title, each in rules.items()
    }


def main():
    print("These may be faults of the extract and not of the paper.")
    for title, report in reports().items():
        print(f"\n# {title}\n{report}")


if __name__ == "__main__":
    main()
