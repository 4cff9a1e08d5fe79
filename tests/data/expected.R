# Writes births.csv, claims.csv, lung.csv, new-births.csv and expected.json in this folder.
# Run it here with `Rscript expected.R`. It needs only R's recommended packages.
library(MASS)
library(survival)

save_and_read <- function(rows, file) {
  write.csv(rows, file, row.names = FALSE, quote = FALSE)
  read.csv(file, stringsAsFactors = TRUE)
}

births <- with(birthwt, data.frame(
  low, age, lwt, race, smoke, ftv, bwt,
  group = c("white", "black", "other")[race],
  irritable = c("no", "yes")[ui + 1]
))
data <- list(
  births.csv = save_and_read(births, "births.csv"),
  claims.csv = save_and_read(transform(Insurance, Age = as.integer(Age), Group = as.integer(Group)), "claims.csv"),
  lung.csv = save_and_read(lung[c("time", "status", "age", "sex", "wt.loss")], "lung.csv")
)
new <- save_and_read(data.frame(
  smoke = c(1, 0, 1, 0), group = c("white", "other", "other", "white"),
  lwt = c(110, 180, 95, 130), age = c(19, 35, 24, 28)
), "new-births.csv")

tight <- glm.control(epsilon = 1e-14, maxit = 100)
by_glm <- function(family) function(formula, rows) glm(formula, family, rows, control = tight)
fitters <- list(
  linear = function(formula, rows) lm(formula, rows),
  logistic = by_glm(binomial()),
  probit = by_glm(binomial("probit")),
  poisson = by_glm(poisson()),
  gamma = by_glm(Gamma("log")),
  "negative-binomial" = function(formula, rows) glm.nb(formula, rows, control = tight),
  weibull = function(formula, rows) survreg(formula, rows, rel.tolerance = 1e-13),
  tobit = function(formula, rows) {
    survreg(update(formula, Surv(., . > 0, type = "left") ~ .), rows, dist = "gaussian", rel.tolerance = 1e-13)
  },
  "ordered-logit" = function(formula, rows) polr(update(formula, factor(.) ~ .), rows, control = list(reltol = 1e-16)),
  multinomial = function(formula, rows) nnet::multinom(formula, rows, reltol = 1e-16, maxit = 2000, trace = FALSE)
)

numbers <- function(values) paste0("[", paste(sprintf("%.12g", values), collapse = ", "), "]")
case <- function(model, formula, file = "births.csv", predict = FALSE) {
  fit <- fitters[[model]](as.formula(formula), data[[file]])
  text <- sprintf(
    '{"model": "%s", "data": "%s", "formula": %s,\n  "coefficients": %s',
    model, file, deparse(formula), numbers(t(coef(fit)))
  )
  if (predict && model == "multinomial") {
    chances <- predict(fit, new, type = "probs")
    columns <- setNames(asplit(chances, 2), sprintf("p[%s]", colnames(chances)))
  } else if (predict) {
    link <- predict(fit, new, se.fit = TRUE)
    margin <- link$se.fit * if (model == "linear") qt(0.975, df.residual(fit)) else qnorm(0.975)
    columns <- lapply(list(mean = 0, lower = -margin, upper = margin), function(by) family(fit)$linkinv(link$fit + by))
  }
  if (predict) {
    fields <- sprintf('"%s": %s', names(columns), sapply(columns, numbers))
    text <- sprintf('%s,\n  "predictions": {%s}', text, paste(fields, collapse = ",\n    "))
  }
  paste0(text, "}")
}

cases <- c(
  case("logistic", "low ~ age + factor(race) * smoke"),
  case("linear", "bwt ~ . - low - race"),
  case("linear", "bwt ~ 0 + group + irritable + age"),
  case("linear", "bwt ~ age:group - 1"),
  case("linear", "log(bwt) ~ age + I(age^2) + log(lwt) + I(lwt / age)"),
  case("linear", "bwt ~ (age + group + irritable)^2"),
  case("linear", "bwt ~ group / age"),
  case("linear", "bwt ~ smoke * group * age - smoke:group:age"),
  case("linear", "bwt ~ -1 + group:irritable"),
  case("linear", "bwt ~ group + irritable %in% group + lwt:I(age > 25)"),
  case("logistic", 'irritable ~ ifelse(age < 20 | age > 30, 1, 0) + I(group == "white" & !smoke) + log10(lwt)'),
  case("probit", "I(bwt < 2500) ~ lwt + as.factor(race)"),
  case("poisson", "Claims ~ factor(District) + Group * Age + offset(log(Holders))", "claims.csv"),
  case("linear", "bwt ~ age + offset(2 * lwt) + offset(smoke)"),
  case("gamma", "bwt ~ lwt + group"),
  case("negative-binomial", "ftv ~ age + group"),
  case("weibull", "Surv(time, status == 2) ~ age + factor(sex) + wt.loss", "lung.csv"),
  case("tobit", "ftv ~ age + smoke"),
  case("ordered-logit", "race ~ age + smoke"),
  case("ordered-logit", "I(pmin(ftv, 4) + 1) ~ age + group"),
  case("linear", "bwt ~ age + lwt + group * smoke", predict = TRUE),
  case("logistic", "low ~ age + lwt + smoke", predict = TRUE),
  case("logistic", "low ~ age + log(lwt) + group + smoke", predict = TRUE),
  case("poisson", "ftv ~ age + group + offset(log(lwt))", predict = TRUE),
  case("multinomial", "ftv > 0 ~ age + smoke"),
  case("multinomial", "pmin(ftv, 2) ~ age + group + smoke", predict = TRUE)
)
writeLines(c("[", paste0(" ", cases, c(rep(",", length(cases) - 1), "")), "]"), "expected.json")
