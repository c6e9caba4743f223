"""The works that a report can cite."""

# Each is under a part of every citation of it.
_WORKS = {
    "Abril-Pla et al., 2023": "Abril-Pla, O., Andreani, V., Carroll, C., Dong, L., Fonnesbeck, C. "
    "J., Kochurov, M., Kumar, R., Lao, J., Luhmann, C. C., Martin, O. A., Osthege, M., Vieira, R., "
    "Wiecki, T., & Zinkov, R. (2023). PyMC: A modern and comprehensive probabilistic programming "
    "framework in Python. PeerJ Computer Science, 9, e1516. doi:10.7717/peerj-cs.1516",
    "Arimoto, 1972": "Arimoto, S. (1972). An algorithm for computing the capacity of arbitrary "
    "discrete memoryless channels. IEEE Transactions on Information Theory, 18, 14–20.",
    "Blahut, 1972": "Blahut, R. (1972). Computation of channel capacity and rate-distortion "
    "functions. IEEE Transactions on Information Theory, 18, 460–473.",
    "Gershman": "Gershman, S. J. (2020). Origin of perseveration in the trade-off between reward "
    "and complexity. Cognition, 204, 104394. doi:10.1016/j.cognition.2020.104394",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: "
    "Adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research, 15, 1593–1623.",
    "Hutter, 2002": "Hutter, M. (2002). Distribution of mutual information. In Advances in Neural "
    "Information Processing Systems (pp. 399–406).",
    "Lieder, Goodman & Huys": "Lieder, F., Goodman, N. D., & Huys, Q. J. M. Controllability and "
    "resource-rational planning [Poster].",
    "Martin et al., 2026": "Martin, O. A., Abril-Pla, O., Deklerk, J., Axen, S. D., Carroll, C., "
    "Hartikainen, A., & Vehtari, A. (2026). ArviZ: A modular and flexible library for exploratory "
    "analysis of Bayesian models. Journal of Open Source Software, 11(119), 9889. "
    "doi:10.21105/joss.09889",
    "Rigoux et al., 2014": "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). "
    "Bayesian model selection for group studies—Revisited. NeuroImage, 84, 971–985.",
    "Stephan et al., 2009": "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, "
    "K. J. (2009). Bayesian model selection for group studies. NeuroImage, 46(4), 1004–1017.",
    "Vehtari et al., 2017": "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing, 27(5), "
    "1413–1432. doi:10.1007/s11222-016-9696-4",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: An improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis, 16(2), 667–718. doi:10.1214/20-BA1221",
}


def cited_in(text: str) -> list[str]:
    """The references that this text cites, in alphabetical order."""
    return [reference for citation, reference in _WORKS.items() if citation in text]
