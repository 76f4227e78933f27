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
  showTitle(`${plan.collective} of ${plan.count.toLocaleString("en")} ${plan.type}`, plan.ranks, plan.hosts.length);
  showPlan(plan);
}
