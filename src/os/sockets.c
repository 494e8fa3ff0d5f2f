#include "os/sockets.h"

#include "base/attributes.h"
#include "base/clock.h"
#include "base/containers/map.h"
#include "base/file.h"
#include "base/span.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/xattr.h>

enum {
    REST = 20 /* reading the tables takes at most this part of the time */
};

/* So much rest may be owed, which lets a few new connections in a row be named at once. */
#define MOST_OWED SECOND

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

static const struct {
    const char *protocol;
    const char *file;
    bool (*find)(struct span table, uint64_t inode, struct socket_end *end);
} tables[SOCKET_TABLES] = {
    {"UNIX", "unix", find_local}, {"TCP", "tcp", find_ip},    {"TCPv6", "tcp6", find_ip},
    {"UDP", "udp", find_ip},      {"UDPv6", "udp6", find_ip},
};

/* SOCKET_TABLES if none lists such sockets. */
static size_t table_of(pid_t task, int descriptor)
{
    char path[64], protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", task, descriptor);
    if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0)
        return SOCKET_TABLES;
    protocol[strcspn(protocol, "-")] = '\0'; /* UNIX-STREAM */
    size_t i = 0;
    while (i < SOCKET_TABLES && strcmp(tables[i].protocol, protocol) != 0)
        i++;
    return i;
}

/* The cost is in CPU time, since being preempted meanwhile is no reason to rest. */
static bool read_again(struct sockets *sockets, pid_t task, size_t table)
{
    uint64_t now = clock_now();
    if (sockets->rested_at > now + MOST_OWED)
        return false;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    file_read(&sockets->tables[table], "/proc/%d/net/%s", task, tables[table].file);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    sockets->rested_at = MAX(sockets->rested_at, now) + REST * cost;
    return true;
}

static bool search(struct sockets *sockets, size_t table, uint64_t inode, struct socket_end *end)
{
    if (tables[table].find(span_of(buffer_text(&sockets->tables[table])), inode, end))
        return true;
    *end = (struct socket_end){0};
    return false;
}

bool sockets_find(struct sockets *sockets, pid_t task, int descriptor, uint64_t inode,
                  struct socket_end *end)
{
    *end = (struct socket_end){0};
    size_t table = table_of(task, descriptor);
    if (table == SOCKET_TABLES || search(sockets, table, inode, end))
        return true;
    if (!read_again(sockets, task, table))
        return false;
    search(sockets, table, inode, end);
    return true;
}

void sockets_free(struct sockets *sockets)
{
    for (size_t i = 0; i < SOCKET_TABLES; i++)
        buffer_free(&sockets->tables[i]);
}
