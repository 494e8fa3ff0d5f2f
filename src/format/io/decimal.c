#include "format/io/decimal.h"

enum {
    BILLION = 1000000000,
    LARGEST_POWER = 19,     /* of ten in 64 bits */
    LARGEST_EXPONENT = 999, /* beyond any double */
};

uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;
    for (uint64_t square = 10; exponent > 0; exponent >>= 1, square *= square)
        power *= exponent & 1 ? square : 1;
    return power;
}

bool decimal_add(struct decimal *sum, struct decimal value)
{
    uint32_t billionths = sum->billionths + value.billionths;
    sum->billionths = billionths % BILLION;
    return !__builtin_add_overflow(sum->whole, value.whole, &sum->whole) &&
           !__builtin_add_overflow(sum->whole, billionths / BILLION, &sum->whole);
}

struct decimal decimal_subtract(struct decimal first, struct decimal second)
{
    bool borrows = first.billionths < second.billionths;
    if (first.whole < second.whole || (first.whole == second.whole && borrows))
        return (struct decimal){0};
    return (struct decimal){first.whole - second.whole - borrows,
                            first.billionths + (borrows ? BILLION : 0) - second.billionths};
}

/* Removes "e+06" from the end of `text`, if it is there, and adds its value to `*shift`. */
static bool take_exponent(struct span *text, int *shift)
{
    const char *mark = span_find(*text, 'e');
    mark = mark ? mark : span_find(*text, 'E');
    if (!mark)
        return true;
    struct span digits = span_between(mark + 1, span_end(*text));
    *text = span_between(text->at, mark);
    bool negative = span_drop_prefix(&digits, "-");
    if (!negative)
        span_drop_prefix(&digits, "+");
    uint64_t exponent;
    if (!span_to_decimal(digits, &exponent) || exponent > LARGEST_EXPONENT)
        return false;
    *shift += negative ? -(int)exponent : (int)exponent;
    return true;
}

/* Adds a digit that stands for 10^`place`. */
static bool add_digit(struct decimal *value, unsigned digit, int64_t place)
{
    struct decimal part = {0};
    if (digit == 0 || place < -DECIMAL_PLACES - 1)
        return true;
    if (place == -DECIMAL_PLACES - 1)
        part.billionths = digit >= 5;
    else if (place < 0)
        part.billionths = digit * (uint32_t)power_of_ten((unsigned)(DECIMAL_PLACES + place));
    else if (place > LARGEST_POWER ||
             __builtin_mul_overflow(power_of_ten((unsigned)place), digit, &part.whole))
        return false;
    return decimal_add(value, part);
}

bool decimal_parse(struct span text, int shift, struct decimal *value)
{
    *value = (struct decimal){0};
    uint64_t whole;
    if (shift >= 0 && shift <= LARGEST_POWER && span_to_decimal(text, &whole))
        return !__builtin_mul_overflow(whole, power_of_ten((unsigned)shift), &value->whole);
    if (!take_exponent(&text, &shift) || text.size == 0 || span_is(text, "."))
        return false;
    const char *point = span_find(text, '.');
    int64_t place = (point ? point : span_end(text)) - text.at + shift;
    for (const char *at = text.at; at < span_end(text); at++) {
        if (at != point && !(is_digit(*at) && add_digit(value, (unsigned)(*at - '0'), --place)))
            return false;
    }
    return true;
}

unsigned decimal_places(struct decimal value)
{
    if (value.billionths == 0)
        return 0;
    unsigned places = DECIMAL_PLACES;
    for (uint32_t rest = value.billionths; rest % 10 == 0; rest /= 10)
        places--;
    return places;
}

unsigned decimal_places_that_fit(struct decimal total, unsigned wanted)
{
    while (wanted > 0 && total.whole >= INT64_MAX / power_of_ten(wanted))
        wanted--;
    return wanted;
}

uint64_t decimal_scaled(struct decimal value, unsigned places)
{
    uint64_t step = power_of_ten(DECIMAL_PLACES - places);
    uint64_t scaled = value.whole * power_of_ten(places);
    return scaled + MIN((value.billionths + step / 2) / step, UINT64_MAX - scaled);
}

bool unit_is_time(struct span unit, int *shift)
{
    static const struct {
        const char *name;
        const char *symbol;
        int shift;
    } units[] = {
        {"nanosecond", "ns", 0}, {"microsecond", "us", 3}, {"millisecond", "ms", 6},
        {"second", "s", 9},      {"nsec", "nanos", 0},     {"usec", "\xc2\xb5s", 3},
        {"msec", "millis", 6},   {"sec", "s", 9},
    };
    struct span singular = unit;
    span_drop_suffix(&singular, "s");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (span_is(singular, units[i].name) || span_is(unit, units[i].symbol)) {
            *shift = units[i].shift;
            return true;
        }
    }
    return false;
}

unsigned unit_take_step(struct span *unit)
{
    struct span rest = *unit;
    struct decimal step;
    if (!decimal_parse(span_take_word(&rest), 0, &step) || step.whole != 0 ||
        decimal_scaled(step, decimal_places(step)) != 1)
        return 0;
    *unit = span_trim_start(rest);
    return decimal_places(step);
}
