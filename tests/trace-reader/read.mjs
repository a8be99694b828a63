// read.mjs FOLDER TRACE: prints what Chrome DevTools' trace engine, installed in FOLDER, finds.
import fs from 'node:fs';

// Debian 12's Node.js 18 lacks this.
URL.parse ??= (text) => (URL.canParse(text) ? new URL(text) : null);

const [folder, file] = process.argv.slice(2);
const Trace = await import(`${folder}/node_modules/@paulirish/trace_engine/models/trace/trace.js`);

const events = JSON.parse(fs.readFileSync(file, 'utf8'));
const {Meta, Renderer, Samples, AuctionWorklets, NetworkRequests} = Trace.Handlers.ModelHandlers;
const model = new Trace.TraceModel.Model({Meta, Renderer, Samples, AuctionWorklets, NetworkRequests});
await model.parse(events);
const {data} = model.parsedTrace();

const tracks = {};
for (const [pid, {threads}] of data.Renderer.processes) {
  for (const [tid, thread] of threads) {
    const name = data.Meta.threadsInProcess.get(pid)?.get(tid)?.args.name;
    if (name) {
      tracks[`${data.Meta.processNames.get(pid).args.name}/${name}`] = {
        slices: [...thread.tree.roots].map(node => node.entry.name),
        depth: thread.tree.maxDepth,
      };
    }
  }
}
console.log(JSON.stringify(tracks));
