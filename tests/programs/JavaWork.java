import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongUnaryOperator;

/**
 * JavaWork MODE: prints "ready", works until its input closes, and prints how its CPU time was
 * shared. In each mode a method's name says who may call it, so a wrong name shows.
 */
public class JavaWork {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static final Map<String, Long> spent = new HashMap<>();
    static final Map<String, Integer> counts = new HashMap<>();
    static final byte[] from = new byte[30000], to = new byte[30000];
    static final LongUnaryOperator[] STEPS = {x -> x * 3, x -> x + 7, x -> x ^ 9};
    static volatile boolean done;
    static long sink;
    static Object[] kept = new Object[400000];

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void recurse() {
        sink += fibonacci(27);
    }

    static void dispatch() {
        for (int i = 0; i < 100000; i++)
            sink = STEPS[i % 3].applyAsLong(sink);
    }

    static void library() {
        for (int i = 0; i < 300; i++) {
            counts.merge("key" + i % 97, 1, Integer::sum);
            System.arraycopy(from, i, to, 0, 29000);
            sink += System.nanoTime();
        }
    }

    static int tick() {
        return (int) System.nanoTime();
    }

    /** tick leaves return addresses where a stub then has its frame. A stub converts NaN too. */
    static void stubs() {
        for (int i = 0; i < 100000; i++)
            sink += (long) (Math.cos(tick()) * 0 / (i & 1));
    }

    static void timed(String name, Runnable work) {
        long start = CLOCK.getCurrentThreadCpuTime();
        work.run();
        spent.merge(name, CLOCK.getCurrentThreadCpuTime() - start, Long::sum);
    }

    static void shares() {
        timed("recurse", JavaWork::recurse);
        timed("dispatch", JavaWork::dispatch);
        timed("library", JavaWork::library);
    }

    /** Defines copies of Fresh0000 under other numbers, each in a loader of its own. */
    static class Loader extends ClassLoader {
        LongUnaryOperator copy(String template, int number) throws Exception {
            byte[] code = template.replace("Fresh0000", String.format("Fresh%04d", number % 10000))
                              .getBytes(StandardCharsets.ISO_8859_1);
            return (LongUnaryOperator) defineClass(null, code, 0, code.length)
                .getConstructor().newInstance();
        }
    }

    /** A new turn takes a branch that was never compiled, so the running code is thrown away. */
    public static class Fresh0000 implements LongUnaryOperator {
        long inner(long x, long turn) {
            for (int i = 0; i < 50; i++)
                x = turn == 1 ? x * 5 + i : turn == 2 ? x * 7 - i : x * 31 + (x >> 7);
            return x;
        }

        public long applyAsLong(long turn) {
            long x = turn;
            for (int i = 0; i < 2000; i++)
                x = inner(x, turn);
            return x;
        }
    }

    static void exercise(LongUnaryOperator fresh) {
        for (int i = 0; i < 150; i++)
            sink += fresh.applyAsLong(i / 50);
    }

    static void viaZero(LongUnaryOperator fresh) { exercise(fresh); }
    static void viaOne(LongUnaryOperator fresh) { exercise(fresh); }
    static void viaTwo(LongUnaryOperator fresh) { exercise(fresh); }

    static void churn(boolean unloads) throws Exception {
        InputStream file = JavaWork.class.getResourceAsStream("JavaWork$Fresh0000.class");
        String template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        for (int number = 1; !done; number++) {
            LongUnaryOperator fresh = new Loader().copy(template, number);
            if (number % 3 == 0)
                viaZero(fresh);
            else if (number % 3 == 1)
                viaOne(fresh);
            else
                viaTwo(fresh);
            if (unloads && number % 4 == 0)
                System.gc();
        }
    }

    static void litter() {
        for (int i = 0; i < kept.length; i++)
            kept[i] = new long[2];
        System.gc();
    }

    static void awaitEnd() {
        try {
            System.in.read();
        } catch (java.io.IOException error) {
            throw new IllegalStateException(error);
        }
        done = true;
    }

    public static void main(String[] arguments) throws Exception {
        new Thread(JavaWork::awaitEnd, "a thread that waits for the end").start();
        if (!arguments[0].equals("litter"))
            kept = null;
        Runnable work = kept != null ? JavaWork::litter
            : arguments[0].equals("stubs") ? JavaWork::stubs
            : arguments[0].equals("lines") ? JavaWork::recurse : JavaWork::shares;
        for (int i = 0; i < 5; i++)
            work.run();
        spent.clear();
        System.out.println("ready");
        if (arguments[0].equals("deoptimize") || arguments[0].equals("unload"))
            churn(arguments[0].equals("unload"));
        while (!done)
            work.run();
        spent.forEach((name, time) -> System.out.println(name + " " + time));
    }
}
