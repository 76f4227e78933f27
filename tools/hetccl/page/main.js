const {plan, plans, sweep} = JSON.parse(byId("data").textContent);

function showTitle(subject, ranks, hosts) {
  document.title = byId("title").textContent = `${subject}: ${counted(ranks, "rank")} on ${counted(hosts, "host")}`;
}

function showPlan(chosen) {
  showNetwork(chosen);
  showPlannedFlow(chosen);
}

if (sweep) {
  showTitle("All-to-all sweep", sweep.ranks, sweep.hosts);
  showSweep(sweep);
  const names = Object.keys(plans);
  if (names.length > 0) offer(byId("schedules"), names, (index) => showPlan(plans[names[index]]));
} else {
  const whole = ["allreduce", "reduce", "broadcast", "barrier"].includes(plan.collective);
  const size = `${plan.count.toLocaleString("en")} ${plan.type}${whole ? "" : " a share"}`;
  showTitle(`${plan.collective} of ${size}`, plan.ranks, plan.hosts.length);
  showPlan(plan);
}
