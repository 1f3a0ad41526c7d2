"""What a model's tokens cost, by the tables that ship with genai-prices. Nothing is fetched."""

from functools import cache

from dispatcher.run.agents.context import Prices
from events.attempts import Usage

_SAMPLE = 10_000  # tokens: below where any price steps up for a long context


def dollars(model: str, request: Usage, written_for_an_hour: int = 0) -> float | None:
    """The list price of one request, or None if the model is not known."""
    import genai_prices  # slow to load

    usage = genai_prices.Usage(
        input_tokens=request.total - request.output,
        output_tokens=request.output,
        cache_read_tokens=request.cache_read,
        cache_write_tokens=request.cache_write,
        cache_write_1h_tokens=written_for_an_hour,
    )
    try:
        return float(genai_prices.calc_price(usage, model).total_price)
    except (LookupError, ValueError):
        return None


@cache
def relative_prices(model: str, cached_for_an_hour: bool = False) -> Prices:
    """The usual ones, if the model is not known."""
    plain = dollars(model, Usage(input=_SAMPLE))
    if not plain:
        return Prices()

    def ratio(request: Usage, written_for_an_hour: int = 0) -> float:
        return (dollars(model, request, written_for_an_hour) or 0) / plain

    return Prices(
        cache_read=ratio(Usage(cache_read=_SAMPLE)),
        cache_write=ratio(Usage(cache_write=_SAMPLE), _SAMPLE * cached_for_an_hour),
        output=ratio(Usage(output=_SAMPLE)),
    )
