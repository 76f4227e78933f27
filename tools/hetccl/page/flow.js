// Writes what is planned, and what a sweep has measured, beside the places where a chunk waits.
function showPlannedFlow(plan) {
  byId("flow-budget").textContent = `${bytesText(plan.budget_bytes)} for all senders together`;
  if (!byId("sweep").hidden) return;
  byId("flow-chunk").textContent = `At most ${bytesText(plan.chunk_bytes)}`;
  byId("flow-credit").textContent = `At most ${counted(plan.fan_in, "sender")} with credit`;
}

function showMeasuredFlow(scenario, result) {
  const pacing = result.pacing ? "on" : "off";
  byId("flow-subject").textContent =
    `As measured for ${result.schedule} with pacing ${pacing}: ${scenarioName(scenario)}. Click a row above for another.`;
  byId("flow-credit").textContent = `${timeText(result.credit_wait_us)} a call, over all of a rank's links`;
  byId("flow-pace").textContent = `Pacing ${pacing}; at most ${bytesText(result.peak_granted_bytes)} granted`;
  byId("flow-queue").textContent = `${rounded(result.retransmissions)} retransmissions a call`;
  byId("flow-slot").textContent = `At most ${bytesText(result.peak_staged_bytes)} held or promised`;
}
