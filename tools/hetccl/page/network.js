// The hosts with their ranks and NICs, and one phase's transfers.
const WAYS = {
  green: "inside a host",
  blue: "over the network",
  orange: "between clusters",
  purple: "by the vendor's library",
};
const ROWS = {top: 4, sender: 74, out: 126, in: 296, receiver: 364, bottom: 420};

// Where each host, NIC and rank stands.
function layOut(plan) {
  const [margin, gap] = [74, 12];
  const columns = plan.hosts.map((host) => Math.max(host.ranks.length, host.nics.length));
  const free = byId("hosts").clientWidth - margin - gap * columns.length;
  const pitch = Math.min(110, Math.max(36, free / columns.reduce((sum, count) => sum + count)));
  const layout = {hosts: [], ranks: [], width: margin};
  plan.hosts.forEach((host, index) => {
    const [left, width] = [layout.width, Math.max(columns[index] * pitch, 56)];
    const spread = (list, place) => left + (width * (place + 0.5)) / list.length;
    const nics = host.nics.map((nic, place) => ({...nic, x: spread(host.nics, place), id: `${index}/${place}`}));
    layout.hosts.push({name: host.name, left, width, nics, nicWidth: Math.min(56, width / nics.length - 3)});
    host.ranks.forEach((rank, place) => (layout.ranks[rank] = {id: rank, x: spread(host.ranks, place), host: index}));
    layout.width += width + gap;
  });
  plan.clusters.forEach((cluster, index) => {
    const name = cluster.vendor + (cluster.label ? `/${cluster.label}` : "");
    for (const rank of cluster.ranks) Object.assign(layout.ranks[rank], {cluster: index, clusterName: name});
    for (const rank of cluster.border_ranks) layout.ranks[rank].border = plan.clusters.length > 1;
  });
  return layout;
}

// A transfer's colour, its lines, and the ranks and NICs that it passes.
function routeOf(layout, transfer) {
  const [from, to] = [layout.ranks[transfer.from], layout.ranks[transfer.to]];
  const near = from.host === to.host;
  const way = transfer.native ? "purple" : from.cluster !== to.cluster ? "orange" : near ? "green" : "blue";
  const route = {way, from, to, lines: [], sources: [], targets: []};
  const curve = (x1, y1, x2, y2) => `M${x1} ${y1}C${x1} ${(2 * y1 + y2) / 3} ${x2} ${(y1 + 2 * y2) / 3} ${x2} ${y2}`;
  if (near) {
    const rise = Math.min(44, 18 + Math.abs(to.x - from.x) / 5);
    const [start, end, y] = [from.x + 3, to.x - 3, ROWS.sender - 13];
    route.lines.push(`M${start} ${y}C${start} ${y - rise} ${end} ${y - rise} ${end} ${y}m-3-6l3 6l3-6`);
  } else if (transfer.rails.length === 0) {
    route.lines.push(curve(from.x, ROWS.sender, to.x, ROWS.receiver));
  }
  for (const [out, into] of transfer.rails) {
    const [source, target] = [layout.hosts[from.host].nics[out], layout.hosts[to.host].nics[into]];
    route.sources.push(source);
    route.targets.push(target);
    route.lines.push(`M${from.x} ${ROWS.sender}L${source.x} ${ROWS.out}`);
    route.lines.push(curve(source.x, ROWS.out + 10, target.x, ROWS.in - 10));
    route.lines.push(`M${target.x} ${ROWS.in}L${to.x} ${ROWS.receiver}`);
  }
  return route;
}

// Transfers that share a line draw it once.
function drawRoutes(routes) {
  const lines = [...new Set(routes.flatMap((route) => route.lines.map((line) => `${route.way};${line}`)))];
  const opacity = Math.max(0.22, Math.min(0.9, 9 / Math.sqrt(lines.length)));
  return lines.map((line) => line.split(";")).map(([way, d]) => svg("path", {d, opacity, class: `line ${way}`}));
}

function badge(x, y, senders, limit) {
  if (senders === 0) return [];
  return svg("g", {class: senders > limit ? "badge red" : "badge"},
    svg("rect", {x: x - 12, y: y - 8, width: 24, height: 16, rx: 8, class: "solid"}),
    svg("text", {x, y: y + 4, class: "middle"}, senders));
}

const clipped = (name, width) => (name.length * 6.5 > width ? `…${name.slice(1 - Math.floor(width / 6.5))}` : name);

function drawHosts(layout) {
  const boxes = layout.hosts.flatMap(({name, left, width}, index) => {
    const clusters = new Set(layout.ranks.filter((rank) => rank.host === index).map((rank) => rank.clusterName));
    const label = (y, text, style) =>
      svg("text", {x: left + width / 2, y, class: `middle ${style}`}, clipped(text, width - 4), svg("title", {}, text));
    return [
      svg("rect", {x: left, y: ROWS.top, width, height: ROWS.out - ROWS.top, rx: 8, class: "panel"}),
      svg("rect", {x: left, y: ROWS.in, width, height: ROWS.bottom - ROWS.in, rx: 8, class: "panel"}),
      label(ROWS.top + 16, name, "bold"),
      label(ROWS.bottom - 8, [...clusters].join(" + "), "faint"),
    ];
  });
  const captions = {sender: "senders", out: "NICs", in: "NICs", receiver: "receivers"};
  const caption = ([row, text]) => svg("text", {x: 64, y: ROWS[row] + 4, class: "end faint"}, text);
  return [...boxes, ...Object.entries(captions).map(caption)];
}

// The ranks and NICs. Pointing at one calls `light` with the routes that pass it.
function drawParts(plan, layout, routes, light) {
  const part = (own, title, ...shapes) => {
    const group = svg("g", {}, svg("title", {}, title), ...shapes);
    group.addEventListener("pointerenter", () => light(own));
    group.addEventListener("pointerleave", () => light(routes));
    return group;
  };
  const senders = (own) => new Set(own.map((route) => route.from)).size;
  const ranks = layout.ranks.flatMap((rank) => [["from", ROWS.sender], ["to", ROWS.receiver]].map(([end, y]) => {
    const own = routes.filter((route) => route[end] === rank);
    const ours = own.filter((route) => route.way !== "purple");  // A vendor's library takes no credits from us.
    return part(own, `rank ${rank.id}, ${rank.clusterName}${rank.border ? ", a border rank" : ""}`,
      svg("circle", {cx: rank.x, cy: y, r: 13, class: rank.border ? "part border" : "part"}),
      svg("text", {x: rank.x, y: y + 4, class: "middle"}, rank.id),
      end === "to" ? badge(rank.x, y + 25, senders(own), senders(ours) > plan.fan_in ? 0 : Infinity) : []);
  }));
  const nics = layout.hosts.flatMap(({nics, nicWidth: width}) => nics.flatMap((nic) =>
    [["sources", ROWS.out], ["targets", ROWS.in]].map(([end, y]) => {
      const own = routes.filter((route) => route[end].includes(nic));
      const load = `sends ${bytesText(nic.sent_bytes)} and receives ${bytesText(nic.received_bytes)} in the whole call`;
      return part(own, `${nic.name}${nic.gbps ? `, ${nic.gbps} Gbit/s` : ""}: ${load}`,
        svg("rect", {x: nic.x - width / 2, y: y - 10, width, height: 20, rx: 3, class: "part"}),
        svg("text", {x: nic.x, y: y + 4, class: "middle"}, clipped(nic.name, width)),
        end === "targets" ? badge(nic.x, y + 21, senders(own), Infinity) : []);
    })));
  return [...ranks, ...nics];
}

function showPhase(plan, index) {
  const layout = layOut(plan);
  const transfers = plan.phases[index];
  const routes = transfers.map((transfer) => routeOf(layout, transfer));
  const lit = svg("g", {}, drawRoutes(routes));
  const light = (own) => lit.replaceChildren(...drawRoutes(own));
  byId("hosts").replaceChildren(svg("svg", {width: layout.width - 10, height: ROWS.bottom + 4, role: "img"},
    drawHosts(layout), lit, drawParts(plan, layout, routes, light)));

  const ways = Object.entries(WAYS).filter(([way]) => routes.some((route) => route.way === way));
  byId("ways").replaceChildren(...ways.map(([way, name]) => legendKey(way, name)),
    plan.clusters.length > 1 ? html("span", {}, "Border ranks have a thick ring.") : "");
  const bytes = transfers.reduce((sum, transfer) => sum + transfer.bytes, 0);
  byId("phase-name").value =
    `Phase ${index + 1} of ${plan.phases.length}: ${counted(transfers.length, "transfer")}, ${bytesText(bytes)}`;
  byId("phase").value = index;
  byId("earlier").disabled = index === 0;
  byId("later").disabled = index === plan.phases.length - 1;
}

function showFacts(plan) {
  const facts = {"Algorithm, verified": plan.algorithm, "Proven fan-in": counted(plan.fan_in, "sender")};
  if (plan.collective.startsWith("alltoall")) facts.Rounds = plan.rounds;
  if (plan.bound_seconds && byId("sweep").hidden) facts["Bandwidth bound"] = timeText(plan.bound_seconds * 1e6);
  if (plan.shared_memory_bytes) facts["Shared memory"] = bytesText(plan.shared_memory_bytes);
  if (plan.clusters.length > 1) {
    facts["Between clusters"] = bytesText(plan.between_clusters_bytes);
    facts["Least possible"] = bytesText(plan.least_between_clusters_bytes);
  }
  byId("facts").replaceChildren(
    ...Object.entries(facts).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

function showNetwork(plan) {
  byId("network").hidden = false;
  showFacts(plan);
  byId("stepper").hidden = plan.phases.length === 0;
  if (plan.phases.length === 0) {
    const large = plan.ranks > plan.most_ranks_drawn;
    byId("hosts").replaceChildren(large ? `Up to ${plan.most_ranks_drawn} ranks are drawn.` : "No data moves.");
    return;
  }
  const slider = Object.assign(byId("phase"), {max: plan.phases.length - 1, hidden: plan.phases.length === 1});
  const moveBy = (step) => () => showPhase(plan, slider.valueAsNumber + step);
  slider.oninput = window.onresize = moveBy(0);
  byId("earlier").onclick = moveBy(-1);
  byId("later").onclick = moveBy(1);
  showPhase(plan, 0);
}
