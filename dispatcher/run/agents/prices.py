"""What a model's tokens cost, by the tables that ship with genai-prices. Nothing is fetched."""

from events.attempts import Usage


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
