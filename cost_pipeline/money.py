"""Money is a `Decimal`, or None when it is unknown. It is rounded only for display."""

from decimal import Decimal

_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}
_HALF_CENT = Decimal("0.005")


def format_money(amount: Decimal | None, currency: str = "USD", *, signed: bool = False) -> str:
    """Show an amount to the cent. Neither an unknown nor a tiny amount reads as zero."""
    if amount is None:
        return "unknown"
    symbol = _SYMBOLS.get(currency, f"{currency} ")
    sign = "-" if amount < 0 else "+" if signed and amount > 0 else ""
    if 0 < abs(amount) <= _HALF_CENT:
        return f"{sign}<{symbol}0.01"
    return f"{sign}{symbol}{abs(amount):,.2f}"


def decimal_string(amount: Decimal | None) -> str | None:
    """Spell an amount for JSON or CSV: every digit, no exponent and no trailing zeros."""
    if amount is None:
        return None
    text = f"{amount:f}"
    return (text.rstrip("0").rstrip(".") if "." in text else text) if amount else "0"
