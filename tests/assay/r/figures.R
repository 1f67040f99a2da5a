# Writes figures.csv from the simulated cases.csv. Run it in this folder: Rscript figures.R
# Last run with drc 3.0-1, metafor 4.8-0 and multcomp 1.4-32.
suppressMessages({ library(drc); library(metafor); library(multcomp) })
set.seed(1)
cases <- read.csv("cases.csv")
figures <- NULL
keep <- function(case, name, value) {
  if (is.numeric(value)) value <- signif(value, 6)
  figures <<- rbind(figures, data.frame(case, name, value = as.character(value)))
}

fit <- function(rows, curve, ...) {
  exact <- drmc(relTol = 1e-13, maxIt = 5000)
  if (anyNA(rows$total)) drm(response ~ dose, data = rows, fct = curve, control = exact, ...)
  else drm(germinated / total ~ dose, weights = total, data = rows, fct = curve,
           type = "binomial", control = exact, ...)
}
# The log of the dose that halves the fitted control, and its standard error. drc's own absolute
# ED takes the level as known.
halving <- function(model) {
  log_dose <- function(p) {
    at <- function(x) model$fct$fct(x, matrix(p, 1))
    uniroot(function(u) at(exp(u)) - at(1e-30) / 2, log(c(0.03, 30)), tol = 1e-12)$root
  }
  gradient <- numDeriv::grad(log_dose, coef(model))
  c(log_dose(coef(model)), sqrt(drop(gradient %*% vcov(model) %*% gradient)))
}
curves <- list(plateau = list(LL.4()), lengths = list(BC.5()),
               hormesis = list(BC.4(), start = c(2, 0.5, 0.5, 2)))
for (case in names(curves)) {
  model <- do.call(fit, c(list(cases[cases$case == case, ]), curves[[case]]))
  half <- halving(model)
  keep(case, c("slope", "ec50", "ec50_se"), c(coef(model)[1], exp(half[1]) * c(1, half[2])))
}

runs <- cases[cases$case == "runs", ]
halves <- sapply(1:3, function(run) halving(fit(runs[runs$experiment == run, ], LL.3())))
for (chosen in list(1:3, 1:2)) {
  both <- rma(halves[1, chosen], sei = halves[2, chosen], method = "REML", test = "knha")
  keep(paste0("runs", length(chosen)), c("ec50", "ec50_lower", "ec50_upper", "disagreement_p"),
       c(exp(c(both$b, both$ci.lb, both$ci.ub)), both$QEp))
}
# Four runs of unequal precision; then two that agree so closely that the fixed effect is wider.
uneven <- rma(c(0.1, 0.5, 0.3, 1.1), sei = c(0.05, 0.2, 0.1, 0.4), method = "REML", test = "knha",
              control = list(threshold = 1e-10))
close <- rma(c(0.3, 0.301), sei = c(0.05, 0.1), method = "FE")
keep("uneven", c("mean", "lower", "upper"), c(uneven$b, uneven$ci.lb, uneven$ci.ub))
keep("close", c("mean", "lower", "upper"), c(close$b, close$ci.lb, close$ci.ub))

for (case in c("rates", "tubes")) {
  rows <- transform(cases[cases$case == case, ], dose = factor(dose))
  rows$y <- if (case == "rates") asin(sqrt(rows$germinated / rows$total)) else sqrt(rows$response)
  model <- aov(y ~ dose, rows)
  tukey <- cld(glht(model, mcp(dose = "Tukey")))$mcletters$Letters
  keep(case, paste0("letters", levels(rows$dose)), tukey)
  dunnett <- summary(glht(model, mcp(dose = "Dunnett")), test = adjusted(abseps = 1e-6, maxpts = 1e6))
  keep(case, paste0("p", levels(rows$dose)[-1]), as.vector(dunnett$test$pvalues))
}
write.csv(figures, "figures.csv", row.names = FALSE, quote = FALSE)
