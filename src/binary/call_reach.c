#include "binary/call_reach.h"

#include "base/map.h"
#include "base/text.h"
#include "binary/disassembly.h"

static const char plain_functions[] =
    "__assert_fail,__ctype_b_loc,__errno_location,__fprintf_chk,__memcpy_chk,__memmove_chk,"
    "__memset_chk,__printf_chk,__snprintf_chk,__stack_chk_fail,__tls_get_addr,_exit,abort,accept,"
    "accept4,aligned_alloc,atan,atan2,bcmp,calloc,ceil,clock,clock_gettime,clock_nanosleep,close,"
    "connect,cos,epoll_ctl,epoll_wait,exp,fclose,fcntl,fdatasync,fflush,fgets,floor,fmod,fopen,"
    "fprintf,fputc,fputs,fread,free,fstat,fsync,fwrite,getenv,getpid,getppid,getrandom,gettid,"
    "gettimeofday,getuid,ioctl,log,log10,log2,lseek,madvise,malloc,memchr,memcmp,memcpy,memmove,"
    "memset,mmap,mprotect,munmap,nanosleep,open,open64,openat,poll,posix_memalign,pow,ppoll,pread,"
    "pread64,printf,pthread_cond_broadcast,pthread_cond_clockwait,pthread_cond_signal,"
    "pthread_cond_timedwait,pthread_cond_wait,pthread_getspecific,pthread_join,pthread_mutex_lock,"
    "pthread_mutex_trylock,pthread_mutex_unlock,pthread_rwlock_rdlock,pthread_rwlock_unlock,"
    "pthread_rwlock_wrlock,pthread_self,putchar,puts,pwrite,pwrite64,rand,random,read,readv,"
    "realloc,recv,recvfrom,recvmsg,round,sched_yield,select,sem_post,sem_wait,send,sendmsg,sendto,"
    "sin,sincos,sleep,snprintf,socket,sprintf,sqrt,stat,strcasecmp,strcat,strchr,strcmp,strcpy,"
    "strdup,strlen,strncmp,strncpy,strnlen,strrchr,strstr,strtod,strtol,strtoul,tan,time,unlink,"
    "usleep,vsnprintf,waitpid,write,writev,"
    /* operator delete, and the now() of std::chrono's clocks */
    "_ZdaPv,_ZdlPv,_ZdlPvm,_ZNSt6chrono3_V212steady_clock3nowEv,"
    "_ZNSt6chrono3_V212system_clock3nowEv";

bool call_reach_is_plain(const char *name)
{
    char *stem = xstrndup(name, strcspn(name, "@"));
    bool plain = text_list_has(plain_functions, stem);
    free(stem);
    return plain;
}

enum {
    MOST_CODE_BYTES = 256 * 1024 /* followed from one function */
};

struct search {
    const struct elf_file *file;
    const struct symbol_table *table;
    bool trusts_library;
    struct disassembler *disassembler;
    struct map seen;
    VEC(struct symbol) waiting;
    size_t bytes_left;
};

/* Queues the function that an instruction leads to, if any. False if it leads astray. */
static bool follow_instruction(struct search *search, const struct symbol *function,
                               const struct instruction *instruction)
{
    if (instruction->flow == FLOW_ONWARD)
        return true;
    uint64_t target = instruction->target;
    if (target == 0)
        return false;
    if (target - function->address < function->size)
        return true;
    const struct symbol *callee = symbol_table_at(search->table, target);
    if (!callee || callee->kind == SYMBOL_PLT)
        return callee && search->trusts_library && call_reach_is_plain(callee->name);
    /* A retpoline hides a call through a pointer. */
    if (callee->kind != SYMBOL_FUNCTION || strstr(callee->name, "indirect_thunk") ||
        strstr(callee->name, "retpoline"))
        return false;
    if (!map_get(&search->seen, callee->address, 0)) {
        map_put(&search->seen, callee->address, 0, 1);
        VEC_PUSH(&search->waiting, *callee);
    }
    return true;
}

static bool follow_function(struct search *search, struct symbol function)
{
    size_t size = function.size;
    if (size == 0 || size > search->bytes_left)
        return false;
    search->bytes_left -= size;
    uint8_t *bytes = xmalloc(size);
    bool closed = elf_file_read_address(search->file, function.address, bytes, size) == size;
    struct cursor code = cursor_over(bytes, size);
    struct instruction instruction;
    while (closed && disassembler_next(search->disassembler, &code,
                                       function.address + size - code.left, &instruction))
        closed = follow_instruction(search, &function, &instruction);
    free(bytes);
    return closed;
}

bool call_reach_is_closed(const struct elf_file *file, const struct symbol_table *table,
                          const struct symbol *function, bool trusts_library)
{
    struct error ignored;
    struct search search = {.file = file,
                            .table = table,
                            .trusts_library = trusts_library,
                            .disassembler = disassembler_new(file->machine, &ignored),
                            .bytes_left = MOST_CODE_BYTES};
    bool closed = search.disassembler && follow_function(&search, *function);
    while (closed && search.waiting.count > 0)
        closed = follow_function(&search, search.waiting.items[--search.waiting.count]);
    VEC_FREE(&search.waiting);
    map_free(&search.seen);
    disassembler_free(search.disassembler);
    return closed;
}
