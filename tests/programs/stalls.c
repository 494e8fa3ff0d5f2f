/* Serves requests, with an idle wait before each. The eighth is held up in `query` for 120 ms. */
#include "spin.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

OWN_FRAME static void query(long request)
{
    usleep(request == 7 ? 120000 : 500);
    NO_TAIL_CALL();
}

OWN_FRAME static void render(void)
{
    SPIN(2);
}

OWN_FRAME static void handle(long request)
{
    query(request);
    render();
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long request = 0; request < requests; request++) {
        poll(NULL, 0, request == 3 ? 300 : 2);
        handle(request);
    }
    return 0;
}
