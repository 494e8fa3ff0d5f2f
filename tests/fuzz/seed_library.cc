// A seed for fuzzing that needs no headers, so that it builds for any architecture.
extern "C" int outside(int);
extern "C" unsigned long strlen(const char *);

struct Guard {
    ~Guard();
};

extern "C" __attribute__((noinline)) int plain(const char *text)
{
    return static_cast<int>(strlen(text)) + 1;
}

extern "C" int guarded(const char *text)
{
    Guard guard;
    return outside(plain(text));
}

extern "C" void *choose()
{
    return reinterpret_cast<void *>(plain);
}

extern "C" int indirect(const char *) __attribute__((ifunc("choose")));

extern "C" int _start()
{
    return indirect("") + 1;
}
