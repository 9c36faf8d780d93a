"""The line that the CPU and GPU benchmarks print for each result."""

from .case import OURS, Result


def format_duration(seconds: float) -> str:
    units = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))
    name, unit = next((pair for pair in units if abs(seconds) >= 0.9995 * pair[1]), units[-1])
    return f"{seconds / unit:.3g} {name}"


def format_line(result: Result, subject: str = OURS, *details: str) -> str:
    """The time of the library `subject`, followed by `details` and the times of the others."""
    text = f"{result.precision} {result.interface:<13} {result.label:<44}"
    if result.threads:
        text += f" t={result.threads}"
    if subject in result.seconds:
        elapsed = result.seconds[subject]
        ratio = f"{result.ratio:.2f}x" if result.ratio else ""
        rate = f"{result.flops / elapsed / 1e9:.1f} GF" if result.flops else ""
        fraction = f"{result.ceiling_fraction:.0%}" if result.ceiling_fraction else ""
        text += f" {format_duration(elapsed):>8} {ratio:>6} {rate:>9} {fraction:>4}"
    elif subject not in result.faults:
        text += f" {'not in this library':>30}"
    peers = sorted((s, name) for name, s in result.seconds.items() if name != subject)
    notes = [*details]
    if result.reference_peer and (reference_ratio := result.restrict_to_reference().ratio):
        notes.append(f"{reference_ratio:.2f}x {result.reference_peer}")
    notes += [f"{name} {format_duration(seconds)}" for seconds, name in peers]
    notes += [f"{name} FAILED: {fault}" for name, fault in result.faults.items()]
    return f"{text} | {', '.join(notes)}"
