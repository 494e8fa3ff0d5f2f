// A library for call_ends.c, which loads it only when the probes are in place.
#include <stdexcept>

static void fail()
{
    throw std::runtime_error("from the plugin");
}

static void succeed()
{
}

// Returns how many exceptions came back through `relay`, which calls its argument.
extern "C" int throw_through(void (*relay)(void (*)()), int rounds)
{
    int caught = 0;
    for (int i = 0; i < 2 * rounds; i++) {
        try {
            relay(i % 2 ? fail : succeed);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    return caught;
}
