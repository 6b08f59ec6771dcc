"""The works that idsenv cites, each once."""

from typing import NamedTuple


class Reference(NamedTuple):
    authors: str  # as BibTeX lists them
    title: str
    venue: str
    year: int
    kind: str = "inproceedings"

    @property
    def short(self) -> str:
        """Such as "Mnih et al., 2015"."""
        names = [author.partition(",")[0] for author in self.authors.split(" and ")]
        return f"{names[0] + ' et al.' if len(names) > 2 or 'others' in names else ' and '.join(names)}, {self.year}"

    @property
    def long(self) -> str:
        return f'{self.short.rpartition(",")[0]}, "{self.title}", {self.venue}, {self.year}'


def _article(authors: str, title: str, journal: str, year: int) -> Reference:
    return Reference(authors, title, journal, year, "article")


REFERENCES = {
    "gulmez2021": _article(
        "Gülmez, Halim Görkem and Angin, Pelin",
        "A Study on the Efficacy of Deep Reinforcement Learning for Intrusion Detection",
        "Sakarya University Journal of Computer and Information Sciences", 2021,
    ),
    "alavizadeh2022": _article(
        "Alavizadeh, Hooman and Alavizadeh, Hootan and Jang-Jaccard, Julian",
        "Deep Q-Learning Based Reinforcement Learning Approach for Network Intrusion Detection", "Computers", 2022,
    ),
    "mnih2015": _article(
        "Mnih, Volodymyr and others", "Human-level control through deep reinforcement learning", "Nature", 2015
    ),
    "hasselt2016": Reference(
        "van Hasselt, Hado and Guez, Arthur and Silver, David",
        "Deep Reinforcement Learning with Double Q-learning", "AAAI", 2016,
    ),
    "wang2016": Reference(
        "Wang, Ziyu and others", "Dueling Network Architectures for Deep Reinforcement Learning", "ICML", 2016
    ),
    "schaul2016": Reference(
        "Schaul, Tom and Quan, John and Antonoglou, Ioannis and Silver, David",
        "Prioritized Experience Replay", "ICLR", 2016,
    ),
    "huber1964": _article(
        "Huber, Peter J.", "Robust Estimation of a Location Parameter", "The Annals of Mathematical Statistics", 1964
    ),
    "dabney2018": Reference(
        "Dabney, Will and Rowland, Mark and Bellemare, Marc G. and Munos, Rémi",
        "Distributional Reinforcement Learning with Quantile Regression", "AAAI", 2018,
    ),
    "schulman2017": _article(
        "Schulman, John and Wolski, Filip and Dhariwal, Prafulla and Radford, Alec and Klimov, Oleg",
        "Proximal Policy Optimization Algorithms", "arXiv:1707.06347", 2017,
    ),
    "mnih2016": Reference(
        "Mnih, Volodymyr and others", "Asynchronous Methods for Deep Reinforcement Learning", "ICML", 2016
    ),
    "caminero2019": _article(
        "Caminero, Guillermo and Lopez-Martin, Manuel and Carro, Belen",
        "Adversarial environment reinforcement learning algorithm for intrusion detection", "Computer Networks", 2019,
    ),
    "lin2020": _article(
        "Lin, Enlu and Chen, Qiong and Qi, Xiaoming",
        "Deep reinforcement learning for imbalanced classification", "Applied Intelligence", 2020,
    ),
    "rumelhart1986": _article(
        "Rumelhart, David E. and Hinton, Geoffrey E. and Williams, Ronald J.",
        "Learning representations by back-propagating errors", "Nature", 1986,
    ),
    "hammar2021": Reference(
        "Hammar, Kim and Stadler, Rolf", "Learning Intrusion Prevention Policies through Optimal Stopping", "CNSM", 2021
    ),
    "page1954": _article("Page, E. S.", "Continuous Inspection Schemes", "Biometrika", 1954),
    "gorishniy2022": Reference(
        "Gorishniy, Yury and Rubachev, Ivan and Babenko, Artem",
        "On Embeddings for Numerical Features in Tabular Deep Learning", "NeurIPS", 2022,
    ),
    "chawla2002": _article(
        "Chawla, Nitesh V. and Bowyer, Kevin W. and Hall, Lawrence O. and Kegelmeyer, W. Philip",
        "SMOTE: Synthetic Minority Over-sampling Technique", "Journal of Artificial Intelligence Research", 2002,
    ),
    "ledoit2004": _article(
        "Ledoit, Olivier and Wolf, Michael", "A well-conditioned estimator for large-dimensional covariance matrices",
        "Journal of Multivariate Analysis", 2004,
    ),
    "kohonen1982": _article(
        "Kohonen, Teuvo", "Self-organized formation of topologically correct feature maps", "Biological Cybernetics",
        1982,
    ),
    "paszke2019": Reference(
        "Paszke, Adam and others", "PyTorch: An Imperative Style, High-Performance Deep Learning Library",
        "NeurIPS", 2019,
    ),
    "tavallaee2009": Reference(
        "Tavallaee, Mahbod and Bagheri, Ebrahim and Lu, Wei and Ghorbani, Ali A.",
        "A Detailed Analysis of the KDD CUP 99 Data Set", "CISDA", 2009,
    ),
    "moustafa2015": Reference(
        "Moustafa, Nour and Slay, Jill", "UNSW-NB15: a comprehensive data set for network intrusion detection systems",
        "MilCIS", 2015,
    ),
    "aouini2022": _article(
        "Aouini, Zied and Pekar, Adrian", "NFStream: A flexible network data analysis framework", "Computer Networks",
        2022,
    ),
    "raffin2021": _article(
        "Raffin, Antonin and others", "Stable-Baselines3: Reliable Reinforcement Learning Implementations",
        "Journal of Machine Learning Research", 2021,
    ),
    "pedregosa2011": _article(
        "Pedregosa, Fabian and others", "Scikit-learn: Machine Learning in Python",
        "Journal of Machine Learning Research", 2011,
    ),
}  # fmt: skip
