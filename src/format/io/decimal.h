/* Weights as files state them, with fractions and in any unit, and their way to whole numbers. */
#ifndef STACKTOP_FORMAT_IO_DECIMAL_H
#define STACKTOP_FORMAT_IO_DECIMAL_H

#include "base/error.h"
#include "base/span.h"

enum {
    DECIMAL_PLACES = 9
};

/* A number that is not negative, exact to nine places. */
struct decimal {
    uint64_t whole;
    uint32_t billionths;
};

/* Parses all of "12", "0.25" or "1.5e+06", times 10^`shift`. Further places are rounded. */
bool decimal_parse(struct span text, int shift, struct decimal *value);

/* Adds to a sum. False if it no longer fits. */
bool decimal_add(struct decimal *sum, struct decimal value);

/* `first` less `second`, or zero if that is negative. */
struct decimal decimal_subtract(struct decimal first, struct decimal second);

/* The places after the point that the value needs. */
unsigned decimal_places(struct decimal value);

/* The most places, up to `wanted`, at which `total` is still far from overflowing. */
unsigned decimal_places_that_fit(struct decimal total, unsigned wanted);

/* The value in units of 10^-`places`, rounded. It must be within a total that fits. */
uint64_t decimal_scaled(struct decimal value, unsigned places);

/* Whether `unit` measures time; if so, one of it is 10^`*shift` nanoseconds. */
bool unit_is_time(struct span unit, int *shift);

/* Removes a step such as "0.001" from the front of a unit, and returns its places; else 0. */
unsigned unit_take_step(struct span *unit);

/* 10^`exponent`, for exponents up to 19. */
uint64_t power_of_ten(unsigned exponent);

#endif
