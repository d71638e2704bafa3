import de.lmu.ifi.dbs.elki.algorithm.clustering.subspace.SUBCLU;
import de.lmu.ifi.dbs.elki.data.NumberVector;
import de.lmu.ifi.dbs.elki.database.Database;
import de.lmu.ifi.dbs.elki.database.StaticArrayDatabase;
import de.lmu.ifi.dbs.elki.datasource.ArrayAdapterDatabaseConnection;
import de.lmu.ifi.dbs.elki.distance.distancefunction.subspace.SubspaceEuclideanDistanceFunction;
import de.lmu.ifi.dbs.elki.logging.LoggingConfiguration;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.logging.Level;

/** For each FILE EPS MINPTS, prints SUBCLU's seconds and clusters. Reading is not timed. */
public class ExhaustiveElki {
  public static void main(String[] args) throws Exception {
    LoggingConfiguration.setDefaultLevel(Level.SEVERE);
    for (int at = 0; at < args.length; at += 3) {
      double[][] rows =
          Files.lines(Path.of(args[at]))
              .map(line -> Arrays.stream(line.split(" ")).mapToDouble(Double::parseDouble).toArray())
              .toArray(double[][]::new);
      Database database = new StaticArrayDatabase(new ArrayAdapterDatabaseConnection(rows), null);
      database.initialize();
      SUBCLU<NumberVector> subclu =
          new SUBCLU<>(
              new SubspaceEuclideanDistanceFunction(new long[1]),
              Double.parseDouble(args[at + 1]),
              Integer.parseInt(args[at + 2]));
      long started = System.nanoTime();
      var clustering = subclu.run(database);
      double seconds = (System.nanoTime() - started) / 1e9;
      System.out.println(
          seconds + " " + clustering.getAllClusters().stream().filter(c -> !c.isNoise()).count());
    }
  }
}
