#include "os/sockets.h"

#include "base/attributes.h"
#include "base/clock.h"
#include "base/containers/map.h"
#include "base/file.h"
#include "base/span.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>

enum {
    REST = 20 /* after reading the tables, rest this many times as long */
};

struct ip_end {
    uint32_t words[4]; /* as they lie in memory */
    int family;
    uint16_t port;
};

static uint64_t take_number(struct span *line, int base)
{
    struct span word = span_take_word(line);
    return word.size > 0 ? strtoull(word.at, NULL, base) : 0;
}

static void skip_words(struct span *line, int count)
{
    while (count-- > 0)
        span_take_word(line);
}

/* "0100007F:1F90" */
static struct ip_end take_end(struct span *line)
{
    enum {
        DIGITS = 8
    };
    struct span port = span_take_word(line);
    struct span host = span_take_until(&port, ':');
    struct ip_end end = {.family = host.size > DIGITS ? AF_INET6 : AF_INET,
                         .port = (uint16_t)take_number(&port, 16)};
    for (size_t i = 0; i < MIN(host.size / DIGITS, COUNT_OF(end.words)); i++) {
        char digits[DIGITS + 1] = {0};
        memcpy(digits, host.at + i * DIGITS, DIGITS);
        end.words[i] = (uint32_t)strtoul(digits, NULL, 16);
    }
    return end;
}

static void describe_peer(const struct ip_end *peer, struct socket_end *end)
{
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(peer->family, peer->words, host, sizeof host);
    snprintf(end->address, sizeof end->address, peer->family == AF_INET ? "%s:%u" : "[%s]:%u", host,
             peer->port);
}

/* The kernel lists the listeners first. A connection on one's port was accepted from it. */
static bool find_ip(struct span table, uint64_t inode, struct socket_end *end)
{
    struct map listening = {0};
    bool is_found = false;
    while (table.size > 0 && !is_found) {
        struct span line = span_take_until(&table, '\n');
        skip_words(&line, 1);
        struct ip_end local = take_end(&line);
        struct ip_end remote = take_end(&line);
        if (take_number(&line, 16) == TCP_LISTEN)
            map_put(&listening, local.port, 0, 1);
        skip_words(&line, 5);
        is_found = take_number(&line, 10) == inode;
        end->is_outgoing = remote.port != 0 && !map_get(&listening, local.port, 0);
        if (is_found && end->is_outgoing)
            describe_peer(&remote, end);
        else if (is_found)
            snprintf(end->address, sizeof end->address, "port %u", local.port);
    }
    map_free(&listening);
    return is_found;
}

/* Only the serving side has a path. */
static bool find_local(struct span table, uint64_t inode, struct socket_end *end)
{
    while (table.size > 0) {
        struct span line = span_take_until(&table, '\n');
        skip_words(&line, 6);
        if (take_number(&line, 10) != inode)
            continue;
        line = span_trim(line);
        *end = (struct socket_end){0};
        snprintf(end->address, sizeof end->address, "%.*s", (int)line.size, line.at);
        return true;
    }
    return false;
}

static bool search(struct sockets *sockets, uint64_t inode, struct socket_end *end)
{
    for (size_t i = 0; i < SOCKET_TABLES; i++)
        if ((i == 0 ? find_local : find_ip)(span_of(buffer_text(&sockets->tables[i])), inode, end))
            return true;
    return false;
}

bool sockets_find(struct sockets *sockets, pid_t task, uint64_t inode, struct socket_end *end)
{
    static const char *const names[SOCKET_TABLES] = {"unix", "tcp", "tcp6", "udp", "udp6"};
    uint64_t began = clock_now();
    if (search(sockets, inode, end))
        return true;
    if (began < sockets->rests_until)
        return false;
    for (size_t i = 0; i < SOCKET_TABLES; i++)
        file_read(&sockets->tables[i], "/proc/%d/net/%s", task, names[i]);
    sockets->rests_until = began + REST * (clock_now() - began);
    if (!search(sockets, inode, end))
        *end = (struct socket_end){0};
    return true;
}

void sockets_free(struct sockets *sockets)
{
    for (size_t i = 0; i < SOCKET_TABLES; i++)
        buffer_free(&sockets->tables[i]);
}
