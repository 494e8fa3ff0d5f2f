// node_work.js KIND: works until it is killed. Each line of input is answered with the CPU time
// that the parts of `shares` have had. A function named X_k is only ever called under drive_k.
'use strict';
let sink = 0;
const kept = new Array(5000);
const times = {arithmetic: 0, objects: 0, text: 0};

function mix(x) {
    for (let i = 0; i < 40; i++) x = (Math.imul(x, 31) + i) % 1000003; // the line of mix
    return x;
}

function arithmetic() {
    let x = 1;
    for (let i = 0; i < 6000; i++) x = mix(x); // the line of arithmetic
    sink += x;
}

function objects() {
    for (let i = 0; i < 600; i++)
        kept[i] = [5, 3, i, 8, 1].map(x => ({x})).sort((a, b) => a.x - b.x);
}

function text() {
    for (let i = 0; i < 600; i++) sink += JSON.stringify({i, sink}).replace(/[0-4]+/g, '').length;
}

function cpu() {
    const {user, system} = process.cpuUsage();
    return user + system;
}

function shares() {
    for (const part of [arithmetic, objects, text]) {
        const start = cpu();
        part();
        times[part.name] += cpu() - start;
    }
}

// All kinds have objects and code of one size, so a stale address is likely to hold another kind.
const KINDS = [...'abcdefgh'];
const compile = (k, text) => new Function(text.replaceAll('_k', '_' + k))();
const makers = KINDS.map(k => compile(k, `
    const make_k = n => function fresh_k() {
        let sum = 0;
        for (let i = 0; i < n; i++) sum += Math.sqrt(i);
        return [sum, n];
    };
    return function drive_k(kept) {
        for (let i = 0; i < 200; i++) kept[i & 1] = [40].map(make_k)[0]();
    };`));
const closures = () => makers.forEach(drive => drive(kept));

// New code is optimized, thrown out by a change of types, and collected.
const drivers = KINDS.map(k => compile(k, `
    return function drive_k(hot) {
        for (const x of [1, 1.5, '2', {valueOf: Math.random}])
            for (let i = 0; i < 60; i++) hot(i < 58 ? 1 : x);
    };`));
let round = 0;
function deoptimizing() {
    const kind = Math.floor(Math.random() * KINDS.length);
    drivers[kind](compile(KINDS[kind], `// ${round++}
        function inner_k(x, i) { return x * i % 7; }
        return function hot_k(x) {
            let sum = 0;
            for (let i = 0; i < 1500; i++) sum += inner_k(x, i);
            return sum;
        };`));
    if (round % 8 === 0) globalThis.gc();
}

function asleep() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

const work = {shares, closures, deoptimizing, asleep}[process.argv[2]];
function turn() {
    for (let i = 0; i < 5; i++) work();
    setImmediate(turn);
}
process.stdin.on('data', () => console.log(JSON.stringify(times)));
process.stdout.write('ready\n', turn);
